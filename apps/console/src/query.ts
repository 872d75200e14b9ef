import { useEffect, useRef, useState } from 'react';
import { messageOf, type FetchClient } from '@ebbtide/sdk/browser';
import { live } from './live';
import { call } from './session/session';
import { useStore } from './store';

/** The least time between two fetches of the same data. */
const GAP_MS = 700;
const RETRY_MS = 4_000;

export interface Query<T> {
  /** The last value that was fetched. It is kept after a failure. */
  value?: T;
  error?: string;
  again: () => void;
}

/** Fetches data now, and again when `version` changes or the stream reconnects. It retries until the value `isWhole`. */
export function useQuery<T>(
  read: (client: FetchClient) => Promise<T>,
  version: unknown = '',
  isWhole: (value: T) => boolean = () => true,
): Query<T> {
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
    // `read` is not a dependency: it is a new function at each render, but fetches the same data.
  }, [version, asked, epoch]);
  return { ...state, again: () => setAsked((count) => count + 1) };
}

/** The current time. The component renders again every `everyMs`. */
export function useNow(everyMs: number): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}
