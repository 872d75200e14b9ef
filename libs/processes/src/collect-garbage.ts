let collector: NodeJS.GCFunction | undefined;

/** Compacts this process's heap, and gives its free pages back to the system. It blocks the process meanwhile. */
export function compactHeap(): void {
  (collector ??= exposeCollector())({ type: 'major', flavor: 'last-resort', execution: 'sync' });
}

/** Frees only the objects that were made since the last collections, which costs almost nothing. */
export function collectYoungGarbage(): void {
  (collector ??= exposeCollector())({ type: 'minor' });
}

/** V8 gives the function only to contexts that are made while the flag is set. */
function exposeCollector(): NodeJS.GCFunction {
  // Imports would slow the start of every program, and most never get here.
  const [v8, vm] = [process.getBuiltinModule('node:v8'), process.getBuiltinModule('node:vm')];
  v8.setFlagsFromString('--expose-gc');
  const exposed = vm.runInNewContext('gc') as NodeJS.GCFunction;
  v8.setFlagsFromString('--no-expose-gc');
  return exposed;
}
