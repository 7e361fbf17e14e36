"""The sandbox for any system: Python in WebAssembly (Pyodide), confined by Deno's permissions."""
