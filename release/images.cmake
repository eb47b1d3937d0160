# Builds the decoders of images, without their code for particular processors. libpng's own CMake files run a
# preprocessor through awk, and libjpeg-turbo's refuse to be part of another project.

set(generated ${PROJECT_BINARY_DIR}/libraries/images)

configure_file(${SOURCES}/libpng/scripts/pnglibconf.h.prebuilt ${generated}/pnglibconf.h COPYONLY)
set(png_sources png pngerror pngget pngmem pngpread pngread pngrio pngrtran pngrutil pngset pngtrans
  pngwio pngwrite pngwtran pngwutil)
list(TRANSFORM png_sources REPLACE ".+" "${SOURCES}/libpng/\\0.c")
add_plain_library(png "${SOURCES}/libpng;${generated}" ${png_sources})
target_compile_definitions(png PRIVATE PNG_ARM_NEON_OPT=0)
target_link_libraries(png PRIVATE zlib)

block()
  set(VERSION 2.1.5)
  set(LIBJPEG_TURBO_VERSION_NUMBER 2001005)
  set(JPEG_LIB_VERSION 62)
  set(BITS_IN_JSAMPLE 8)
  set(MEM_SRCDST_SUPPORTED ON)
  set(INLINE inline)
  set(THREAD_LOCAL __thread)
  set(SIZE_T __SIZEOF_SIZE_T__)
  foreach(header jconfig jconfigint jversion)
    configure_file(${SOURCES}/libjpeg-turbo/${header}.h.in ${generated}/${header}.h)
  endforeach()
endblock()
set(jpeg_sources
  jcapimin jcapistd jccoefct jccolor jcdctmgr jchuff jcicc jcinit jcmainct jcmarker jcmaster jcomapi jcparam jcphuff
  jcprepct jcsample jctrans jdapimin jdapistd jdatadst jdatadst-tj jdatasrc jdatasrc-tj jdcoefct jdcolor jddctmgr
  jdhuff jdicc jdinput jdmainct jdmarker jdmaster jdmerge jdphuff jdpostct jdsample jdtrans jerror jfdctflt jfdctfst
  jfdctint jidctflt jidctfst jidctint jidctred jmemmgr jmemnobs jquant1 jquant2 jsimd_none jutils rdbmp rdppm
  transupp turbojpeg wrbmp wrppm)
list(TRANSFORM jpeg_sources REPLACE ".+" "${SOURCES}/libjpeg-turbo/\\0.c")
add_plain_library(turbojpeg "${SOURCES}/libjpeg-turbo;${generated}" ${jpeg_sources})
target_compile_definitions(turbojpeg PRIVATE BMP_SUPPORTED PPM_SUPPORTED)
