// The program that Deno runs for a student: Pyodide in a worker, and a main thread that listens.
//
// Python blocks its thread, so only another can interrupt it, or notice that the grader has gone.
// Each line of standard input is base 64 for Python to read, and an empty one is an interrupt.
// With no snapshot to start from, it warms Python up, and writes a snapshot to standard output.

import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { isMainThread, MessageChannel, receiveMessageOnPort, Worker, workerData } from "node:worker_threads";

const LIBRARY = "/site-packages";
const SIGINT = 2;
const EACCES = 2; // as WebAssembly numbers it

async function listen() {
  const [interrupt, sent] = [0, 1].map(() => new Int32Array(new SharedArrayBuffer(4)));
  const { port1: outbox, port2: inbox } = new MessageChannel();
  const worker = new Worker(new URL(import.meta.url), {
    workerData: { ...JSON.parse(Deno.args[0]), inbox, interrupt, sent },
    transferList: [inbox],
    resourceLimits: { stackSizeMb: 64 }, // more than V8 is told that it has
  });
  worker.on("error", fail).on("exit", () => Deno.exit());
  let partial = "";
  for await (const text of Deno.stdin.readable.pipeThrough(new TextDecoderStream())) {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) {
      if (line) outbox.postMessage(line);
      else interrupt[0] = SIGINT;
    }
    Atomics.add(sent, 0, 1);
    Atomics.notify(sent, 0);
  }
  Deno.exit();
}

function fail(error) {
  console.error(String(error?.message ?? error));
  Deno.exit(1);
}

// Fill a buffer with some of what the grader has sent, and wait if there is nothing.
let unread = new Uint8Array();
function read(buffer) {
  while (!unread.length) {
    const seen = Atomics.load(workerData.sent, 0);
    const line = receiveMessageOnPort(workerData.inbox);
    if (line) unread = Uint8Array.fromBase64(line.message);
    else Atomics.wait(workerData.sent, 0, seen);
  }
  const part = unread.subarray(0, buffer.length);
  unread = unread.subarray(part.length);
  buffer.set(part);
  return part.length;
}

function write(bytes) {
  for (let done = 0; done < bytes.length; ) done += Deno.stdout.writeSync(bytes.subarray(done));
  return bytes.length;
}

// Make Deno's refusal of a file a PermissionError. As an unknown error, it would crash Python.
function reportRefusals(FS) {
  const attempt = FS.filesystems.NODEFS.tryFSOperation;
  FS.filesystems.NODEFS.tryFSOperation = (operation) => {
    try {
      return attempt(operation);
    } catch (error) {
      throw error.name === "NotCapable" ? new FS.ErrnoError(EACCES) : error;
    }
  };
}

// Pyodide's snapshot is Python's memory alone. It holds NumPy too if NumPy's compiled modules are
// at the same addresses in every process, so they are loaded first, and always in the same order.
async function start({ runtime, library, scratch, compiled, variables }, snapshot) {
  const { loadPyodide } = await import(pathToFileURL(`${runtime}/pyodide.mjs`));
  const { default: create } = await import(pathToFileURL(`${runtime}/pyodide.asm.mjs`));
  async function createPyodideModule(settings) {
    settings.preRun.push(({ FS }) => {
      reportRefusals(FS);
      FS.mkdir(LIBRARY);
      FS.mount(FS.filesystems.NODEFS, { root: library }, LIBRARY);
      FS.mount(FS.filesystems.NODEFS, { root: scratch }, variables.HOME);
      FS.chdir(variables.HOME);
    });
    settings.onRuntimeInitialized = function () {
      for (const name of compiled) this.loadDynamicLibrary(`${LIBRARY}/${name}`, { nodelete: true }, {});
    };
    const module = await create(settings);
    if (snapshot) module.growMemory(snapshot.length); // Pyodide does not: see its issue 6254
    return module;
  }
  return loadPyodide({
    indexURL: runtime,
    _sysExecutable: "/bin/python",
    env: { ...variables, PYTHONPATH: LIBRARY },
    createPyodideModule,
    _makeSnapshot: !snapshot,
    _loadSnapshot: snapshot,
  });
}

async function runPython() {
  // Python asks for these, and would crash at Deno's refusal.
  for (const name of ["getuid", "geteuid", "getgid", "getegid", "umask"]) process[name] = () => 0;
  const snapshot = workerData.snapshot ? fs.readFileSync(workerData.snapshot) : undefined;
  const pyodide = await start(workerData, snapshot);
  const guest = "from padgrade.execution.wasm import guest; guest";
  if (snapshot) {
    pyodide.setStdin({ read });
    pyodide.setStdout({ write });
    pyodide.setInterruptBuffer(workerData.interrupt);
    // Deno lets a process signal itself, which would pass for a fault of the machine's.
    Deno.kill = process.kill = process._kill = undefined;
    pyodide.runPython(`${guest}.serve()`);
  } else {
    pyodide.setStdout({ batched: console.error });
    pyodide.runPython(`${guest}.warm_up()`);
    write(pyodide.makeMemorySnapshot());
  }
  process.exit(); // which ends this thread
}

if (isMainThread) await listen();
else await runPython();
