import { Clock } from '@ebbtide/clock';
import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { Controller, type ControllerSpec } from './controller';
import { atStart, every, watch } from './sources';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function controllerOf(spec: Partial<ControllerSpec>, clock = new Clock()) {
  const keys: string[] = [];
  const reconcile = async (key: string) => (keys.push(key), spec.reconcile?.(key));
  return { keys, controller: new Controller({ name: 'test', ...spec, reconcile }, { warn() {} }, clock) };
}
const takes100Ms = () => new Promise<undefined>((resolve) => setTimeout(resolve, 100));

it('reconciles what its sources request, and only once it is started', async () => {
  let change: ((name: string, isWanted: boolean) => void) | undefined;
  const { keys, controller } = controllerOf({
    for: watch(
      { onChange: (handler: NonNullable<typeof change>) => (change = handler) },
      (name, isWanted) => isWanted && name,
    ),
    watches: [atStart(() => ['a', '']), every(1_000, () => 'tick')],
  });
  await jest.advanceTimersByTimeAsync(5_000);
  expect([keys, change]).toEqual([[], undefined]);
  controller.start();
  change!('wanted', true);
  change!('unwanted', false);
  await jest.advanceTimersByTimeAsync(1_500);
  expect(keys).toEqual(['a', '', 'wanted', 'tick']);
});

it.each<[Partial<ControllerSpec>, string[]]>([
  [{}, ['a/1', 'a/2', 'b/1']],
  [{ maxConcurrent: 2 }, ['a/1', 'a/2']],
  [{ serializeBy: (key) => key.charAt(0) }, ['a/1', 'b/1']],
])('with %j, starts %j at once and the rest later', async (limits, first) => {
  const { keys, controller } = controllerOf({ ...limits, reconcile: takes100Ms });
  controller.enqueue(['a/1', 'a/2', 'b/1']);
  await jest.advanceTimersByTimeAsync(50);
  expect(keys).toEqual(first);
  await jest.advanceTimersByTimeAsync(100);
  expect(keys).toHaveLength(3);
});

it('requeues by the clock that it is given', async () => {
  const clock = Object.assign(new Clock(), { now: () => 0 });
  const { keys, controller } = controllerOf({ reconcile: async () => ({ at: 60_000 }) }, clock);
  controller.enqueue('a');
  await jest.advanceTimersByTimeAsync(59_000);
  expect(keys).toEqual(['a']);
  await jest.advanceTimersByTimeAsync(2_000);
  expect(keys).toEqual(['a', 'a']);
});
