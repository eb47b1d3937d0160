"""Prints the address at which code-server opens a file. Usage: editor_address.py HOST:PORT FILE"""

import json
import sys
from pathlib import Path
from urllib.parse import quote, urlencode

address, file = sys.argv[1], Path(sys.argv[2])
payload = json.dumps([["openFile", f"vscode-remote://{address}{quote(str(file))}"]])
print(f"Open http://{address}/?{urlencode({'folder': str(file.parent), 'payload': payload}, quote_via=quote)}")
