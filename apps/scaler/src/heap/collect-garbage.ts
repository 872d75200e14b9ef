import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

let gc: NodeJS.GCFunction | undefined;

/** Compacts the heap, and gives its free pages back to the system. It blocks the process meanwhile. */
export function collectGarbage(): void {
  // The flag applies only to contexts that are created after it is set.
  setFlagsFromString('--expose-gc');
  gc ??= runInNewContext('gc') as NodeJS.GCFunction;
  gc({ type: 'major', flavor: 'last-resort', execution: 'sync' });
}
