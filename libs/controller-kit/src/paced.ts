import type { Revisit } from './work-queue';

type Pass = (key: string) => Promise<Revisit>;

/** A shorter rest saves too little to be worth a delay. */
const LEAST_REST_MS = 20;

/**
 * For a pass that goes over a whole whenever a part of it changes, and so would cost the square of its size. A rest
 * that grows with that size follows each pass, and the changes within it are taken together.
 */
export function paced(restMsOf: (key: string) => number, pass: Pass): Pass {
  const restsUntil = new Map<string, number>();
  return async (key) => {
    const leftMs = (restsUntil.get(key) ?? 0) - performance.now();
    if (leftMs > 0) return { at: Date.now() + Math.ceil(leftMs) };
    restsUntil.delete(key);
    const revisit = await pass(key);
    const restMs = restMsOf(key);
    if (restMs > LEAST_REST_MS) restsUntil.set(key, performance.now() + restMs);
    return revisit;
  };
}
