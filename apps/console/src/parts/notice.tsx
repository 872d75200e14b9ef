import type { ReactNode } from 'react';
import type { Reading } from '../reading';

/** Our messages put commands between backticks. */
export function Words({ children }: { children: string }): ReactNode {
  return children.split('`').map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

export function Notice({ tone, children }: { tone: 'good' | 'warn' | 'bad'; children: string }): ReactNode {
  return (
    <p className={`notice ${tone}`} role={tone === 'good' ? 'status' : 'alert'}>
      <Words>{children}</Words>
    </p>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

export function Loading(): ReactNode {
  return (
    <p className="empty loading" role="status">
      Loading…
    </p>
  );
}

export function Loaded<T>({
  reading: { value, error },
  children,
}: {
  reading: Reading<T>;
  children: (value: T) => ReactNode;
}): ReactNode {
  return (
    <>
      {error && <Notice tone="bad">{error}</Notice>}
      {value === undefined ? !error && <Loading /> : children(value)}
    </>
  );
}
