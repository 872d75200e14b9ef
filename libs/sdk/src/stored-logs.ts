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

/** The characters that move a cursor, restyle a terminal or reorder text, except the newline and the tab. */
const CONTROLS = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

/** Shows each control character in a container's output as an escape, such as `\x1b`. */
export function withVisibleControls(text: string): string {
  return text.replace(CONTROLS, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code.padStart(2, '0')}`;
  });
}

/** How a run of a container ended, or why it has not started, in a sentence or two. */
export function outcomeOfRun({ state, exitCode, reason, message, finishedAt, complete }: KeptLog): string {
  const cause = `${reason ? ` (${reason})` : ''}${state === 'Terminated' && finishedAt ? ` at ${finishedAt}` : ''}`;
  const details = message ? `: ${message.trim()}` : '.';
  const missing = complete ? '' : ' Its last output may be missing.';
  if (state === 'Terminated') return `It ended with exit code ${exitCode ?? 0}${cause}${details}${missing}`;
  if (reason) return `It ${state === 'Waiting' ? 'has not started' : 'did not start'}${cause}${details}`;
  if (state === 'Unknown') return `Its pod or its node was gone before an exit code was reported.${missing}`;
  return 'It is still running.';
}
