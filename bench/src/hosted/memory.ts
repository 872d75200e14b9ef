import { spawn, type ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { builtProgram } from '@ebbtide/local-stack';
import { SERVICES } from '@ebbtide/sdk';
import { residentOf } from '../control-plane/processes';
import { compare, hardware, printLine, size } from '../figures';
import { pidOf, podsOf, type Rig } from './rig';

const TARGET = 1.3;
/** V8 gives back the garbage of a start only after a while. */
const SETTLE_MS = 60_000;

export async function memory(rig: Rig): Promise<boolean> {
  const startEmpty = (flags: string[], env: NodeJS.ProcessEnv): ChildProcess[] =>
    [1, 2].map(() =>
      spawn(process.execPath, [...flags, builtProgram('bench', 'empty-service')], { env, stdio: 'inherit' }),
    );
  const empties = [startEmpty([], {}), startEmpty(['--optimize-for-size'], { MALLOC_ARENA_MAX: '1' })];
  try {
    await sleep(SETTLE_MS, undefined, { signal: rig.signal });
    const [plain = [], tuned = []] = empties.map((pair) => pair.map(({ pid = 0 }) => residentOf(pid)));
    printLine(
      `\nhosted: resident memory of each idle service's two replicas, against an empty Nest service, on ${hardware()}`,
    );
    const met = [];
    for (const name of SERVICES) {
      const ours = (await podsOf(rig, name)).map((pod) => residentOf(pidOf(name, pod)));
      met.push(compare(name.padEnd(16), ours, plain, TARGET, size));
    }
    printLine(
      `  The baseline is bundled as they are, and has Node's defaults. Tuned for size, it takes ${tuned.map(size).join(' and ')}.`,
    );
    return met.every(Boolean);
  } finally {
    for (const child of empties.flat()) child.kill('SIGKILL');
  }
}
