import type { ReactNode } from 'react';
import { withLocalTimes } from '../format';
import type { Query } from '../query';

/** Renders a message, with the parts between backticks as code. */
export function Message({ children }: { children: string }): ReactNode {
  return children
    .split('`')
    .map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : withLocalTimes(part)));
}

export function Notice({ tone, children }: { tone: 'good' | 'warn' | 'bad'; children: string }): ReactNode {
  return (
    <p className={`notice ${tone}`} role={tone === 'good' ? 'status' : 'alert'}>
      <Message>{children}</Message>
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
  query: { value, error },
  children,
}: {
  query: Query<T>;
  children: (value: T) => ReactNode;
}): ReactNode {
  return (
    <>
      {error && <Notice tone="bad">{error}</Notice>}
      {value === undefined ? !error && <Loading /> : children(value)}
    </>
  );
}
