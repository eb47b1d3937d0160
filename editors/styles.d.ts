// The bundler takes a style sheet that is imported.
declare module "*.css";
