import type { KeptLog } from './http/logs';
import type { Cluster } from './resources/cluster';

export function keepsLogs({ spec }: Cluster): boolean {
  return spec.keepLogs !== false;
}

/** What the gateway says about a run of a container when it stores it. `nodeUid` is the node's `rentalUid`. */
export type LogDescription = Omit<KeptLog, 'truncated' | 'bytes' | 'updatedAt'> & { nodeUid: string };

export interface StoredLog extends KeptLog {
  nodeUid: string;
  /** Where the node's agent continues to read. */
  cursor?: string;
  /** The bytes that were stored since the last gap, including those that have been overwritten. */
  written: number;
}

export interface LogWrite {
  log: LogDescription;
  /** The cursor that the output follows. The output is ignored unless that is the stored cursor. */
  after?: string;
  /** With `skipped`, it replaces the stored output, which it does not follow directly. */
  output?: { base64: string; cursor: string; skipped: boolean };
}
