import { afterAll, expect, it } from '@jest/globals';
import { TestCluster } from './cluster';
import type { Installation } from './installation';
import { patient } from './shell';

/** It includes the wait for the scenarios before it. */
const TURN_TIMEOUT_MS = patient(600_000);

let titlePrefix = '';

/** In place of `describe`, whose blocks Jest runs one after another. */
export function topic(title: string, declare: () => void) {
  titlePrefix = `${title}: `;
  declare();
  titlePrefix = '';
}

/**
 * An `it` for scenarios that take turns on one cluster, while other lanes run beside it. The cluster is
 * made for the first, and each scenario leaves it as the next expects it.
 */
export function lane<S extends Installation>(stack: S, name: string, ...flags: string[]) {
  let cluster: Promise<TestCluster<S>> | undefined;

  afterAll(async () => {
    // A scenario may have deleted it.
    await (
      await cluster
    )
      ?.delete()
      .catch((error: unknown) => expect(String(error)).toContain('You have no cluster'));
  });
  return inTurn(() => (cluster = TestCluster.create(stack, name, ...flags)));
}

/** The same, for scenarios that take turns on whatever `make` gives. */
export function inTurn<T>(make: () => Promise<T>) {
  let made: Promise<T> | undefined;
  let last: Promise<unknown> = Promise.resolve();
  return (title: string, scenario: (made: T) => Promise<void>) =>
    it.concurrent(
      titlePrefix + title,
      () => {
        const turn = last.then(async () => scenario(await (made ??= make())));
        last = turn.catch(() => undefined);
        return turn;
      },
      TURN_TIMEOUT_MS,
    );
}
