import { useEffect, useState } from 'react';

/** A query's version, which rises every `everyMs` while the page is visible, and when it becomes visible again. */
export function useRefreshes(everyMs: number): number {
  const [count, setCount] = useState(0);
  useEffect(() => {
    const refresh = (): void => setCount((before) => (document.hidden ? before : before + 1));
    const timer = setInterval(refresh, everyMs);
    document.addEventListener('visibilitychange', refresh);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', refresh);
    };
  }, [everyMs]);
  return count;
}
