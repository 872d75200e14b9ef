import TestSequencer from '@jest/test-sequencer';

/** Each of these keeps both cores busy with its own scenarios, which run side by side. */
const FIRST = /\/clusters\.test\.ts$/;
const LAST = /\/(ingress|volumes)\.test\.ts$/;

/** Runs the files in a fixed order, in which the busiest ones of the two lanes of `npm test` do not meet. */
export default class Sequencer extends TestSequencer {
  sort(tests) {
    const rank = ({ path }) => (FIRST.test(path) ? 0 : LAST.test(path) ? 2 : 1);
    return tests.toSorted((a, b) => rank(a) - rank(b) || a.path.localeCompare(b.path));
  }
}
