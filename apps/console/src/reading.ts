import { useEffect, useRef, useState } from 'react';
import { messageOf, type FetchClient } from '@ebbtide/sdk/browser';
import { live } from './live';
import { call } from './session/session';
import { useStore } from './store';

/** However fast things change, one thing is read no more often. */
const GAP_MS = 700;
const RETRY_MS = 4_000;

export interface Reading<T> {
  /** The last that was read. It stays through a failure. */
  value?: T;
  error?: string;
  again(): void;
}

/** Reads something now, and again whenever `version` changes or the connection comes back, or until it `isWhole`. */
export function useReading<T>(
  read: (client: FetchClient) => Promise<T>,
  version: unknown = '',
  isWhole: (value: T) => boolean = () => true,
): Reading<T> {
  const [state, setState] = useState<{ value?: T; error?: string }>({});
  const [asked, setAsked] = useState(0);
  const epoch = useStore(live, (now) => now.epoch);
  const last = useRef({ startedAt: 0, shownAt: 0 });
  useEffect(() => {
    let retry: number | undefined;
    const timer = window.setTimeout(
      () => {
        const startedAt = (last.current.startedAt = performance.now());
        const show = (change: (before: typeof state) => typeof state): void => {
          if (startedAt < last.current.shownAt) return;
          last.current.shownAt = startedAt;
          setState(change);
        };
        const later = (): number =>
          (retry = window.setTimeout(() => setAsked((count) => count + 1), RETRY_MS));
        call(read).then(
          (value) => (show(() => ({ value })), isWhole(value) || later()),
          (error: unknown) => {
            show(({ value }) => ({ value, error: messageOf(error) }));
            later();
          },
        );
      },
      last.current.startedAt && last.current.startedAt + GAP_MS - performance.now(),
    );
    return () => [timer, retry].forEach(clearTimeout);
    // `read` is new at each draw, and means the same for as long as its component lives.
  }, [version, asked, epoch]);
  return { ...state, again: () => setAsked((count) => count + 1) };
}

/** The time, for what moves with it. */
export function useNow(everyMs: number): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}
