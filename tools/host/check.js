import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { blame } from './blame.js';
import { Run } from './run.js';
import { differencesBetween, readHostState } from './state.js';

const OBSERVE_MS = 2_000;
const MOST_NOTES = 30;

/**
 * Records the host's state, and from then on observes what this process starts.
 * @returns {Promise<() => Promise<{passed: boolean, report: string}>>} compares the host with its recorded state
 */
export async function startHostCheck({ HOST_CHECK: mode = '', HOST_CHECK_WAIT: wait = '30' } = process.env) {
  if (!['', 'strict'].includes(mode)) throw new Error('HOST_CHECK must be strict, or not be set.');
  if (!/^\d{1,3}$/.test(wait)) throw new Error('HOST_CHECK_WAIT must be from 0 to 999 seconds.');
  const before = readHostState();
  const run = new Run(before.cgroup.keys());
  const observing = setInterval(() => run.observe(), OBSERVE_MS).unref();

  function compare() {
    const processes = run.observe();
    const blamed = Map.groupBy(differencesBetween(before, readHostState()), (each) => {
      const on = blame(each, run);
      return on === 'unknown' && mode === 'strict' ? 'run' : on;
    });
    const describe = (/** @type {'run' | 'unknown'} */ on) =>
      withoutChildCgroups(blamed.get(on) ?? []).map(
        ({ kind, name, before = 'absent', after = 'absent' }) =>
          `${kind} ${name}: was ${before}, is ${after}`,
      );
    return { faults: [...processes, ...describe('run')], notes: describe('unknown') };
  }

  return async () => {
    clearInterval(observing);
    // The kernel frees a guest's loop device a moment after its last process has ended.
    const deadline = performance.now() + Number(wait) * 1_000;
    while (compare().faults.length > 0 && performance.now() < deadline) await sleep(500);
    const { faults, notes } = compare();
    if (notes.length > MOST_NOTES)
      notes.splice(MOST_NOTES, Infinity, `and ${notes.length - MOST_NOTES} more`);
    const report =
      section('These changes to the host were not traced to this run:', notes) +
      (section('FAILED: the run has changed the host:', faults) ||
        'No change to the host was traced to this run.\n');
    return { passed: faults.length === 0, report };
  };
}

/** @param {import('./state.js').Difference[]} differences */
function withoutChildCgroups(differences) {
  const cgroups = new Set(differences.flatMap(({ kind, name }) => (kind === 'cgroup' ? name : [])));
  return differences.filter(({ kind, name }) => kind !== 'cgroup' || !cgroups.has(dirname(name)));
}

/**
 * @param {string} title
 * @param {string[]} lines
 */
function section(title, lines) {
  return lines.length > 0 ? `${[title, ...lines].join('\n  ')}\n` : '';
}
