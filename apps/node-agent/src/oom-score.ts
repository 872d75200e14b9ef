import { writeFileSync } from 'node:fs';

/** Gives a process, and the children that it starts afterwards, the score that the kubelet gives itself. */
export function spareFromOomKiller(pid: number | undefined): void {
  if (pid === undefined) return;
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, '-999');
  } catch {
    // In a sandbox guest, the agent may lack the capability for this.
  }
}
