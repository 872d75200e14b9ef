import { describe, expect, it } from '@jest/globals';
import { goalOf } from './goal';

describe('goalOf', () => {
  it.each<
    [string, { running?: boolean; phase?: string; deletionTimestamp?: string }, (string | undefined)[]]
  >([
    ['serve', {}, []],
    ['serve', { running: false }, ['Done', 'Started']],
    ['serve', { running: false }, [undefined]],
    ['stop', { running: false }, ['Done']],
    ['hold', { phase: 'Draining' }, []],
    ['drain', { deletionTimestamp: 'now' }, ['Done']],
    ['erase', { deletionTimestamp: 'now', phase: 'Draining' }, []],
  ])(
    'is to %s a cluster with %j and the teardowns %j',
    (goal, { running = true, phase = 'Ready', ...metadata }, teardowns) => {
      const cluster: any = { metadata, spec: { running }, status: { phase } };
      expect(
        goalOf(
          cluster,
          teardowns.map((teardown): any => ({ status: { teardown } })),
        ),
      ).toBe(goal);
    },
  );
});
