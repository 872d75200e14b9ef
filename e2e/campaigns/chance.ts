import { randomInt } from 'node:crypto';

// Not seeded: a real stack's timing could not be replayed anyway. The campaign prints each fault.

export function pick<T>(choices: readonly T[]) {
  return choices[randomInt(choices.length)]!;
}

export function chance(probability: number) {
  return Math.random() < probability;
}
