import { useEffect, useSyncExternalStore } from 'react';

function onChange(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

/** The parts of the path after `#/`. */
export function useRoute(): string[] {
  const hash = useSyncExternalStore(onChange, () => location.hash);
  try {
    return hash.slice(2).split('/').map(decodeURIComponent);
  } catch {
    return [hash];
  }
}

export function linkTo(...parts: string[]): string {
  return `#/${parts.map((part) => encodeURIComponent(part).replaceAll('%40', '@').replaceAll('%3A', ':')).join('/')}`;
}

const guards = new Set<() => boolean>();

window.navigation?.addEventListener('navigate', (event) => {
  const losesEdits =
    event.hashChange && event.userInitiated && event.cancelable && [...guards].some((hasEdits) => hasEdits());
  if (losesEdits && !confirm('Leave this page, and lose what you typed?')) event.preventDefault();
});

/** While `hasEdits` holds, the user is asked before a link or the Back button leads to another route. */
export function useLeaveGuard(hasEdits: () => boolean): void {
  useEffect(() => {
    guards.add(hasEdits);
    return () => void guards.delete(hasEdits);
  }, [hasEdits]);
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Ebbtide`), [title]);
}
