import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import { ANNOTATIONS, type KubeObject } from '@ebbtide/sdk';

// Every log line of a traced operation has its trace id. Commands carry the id in a W3C `traceparent` header, and
// between commands it is stored in an annotation of the NodeClaim.

const traces = new AsyncLocalStorage<string | undefined>();
const TRACE_ID = /^[0-9a-f]{32}$/;

export function newTrace(): string {
  return randomBytes(16).toString('hex');
}

export function currentTrace(): string | undefined {
  return traces.getStore();
}

/** With no id, the work belongs to no trace. */
export function traced<T>(id: string | undefined, work: () => T): T {
  return traces.run(id && TRACE_ID.test(id) ? id : undefined, work);
}

export function traceOf(object: KubeObject | undefined): string | undefined {
  return object?.metadata?.annotations?.[ANNOTATIONS.trace];
}

export function traceHeaders(): Record<string, string> {
  const id = currentTrace();
  return id ? { traceparent: `00-${id}-${randomBytes(8).toString('hex')}-01` } : {};
}

export function traceInHeader(traceparent: string | undefined): string | undefined {
  return traceparent?.split('-')[1];
}
