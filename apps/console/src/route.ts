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

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Ebbtide`), [title]);
}
