import { writeAtomically } from '@ebbtide/files';
import { GUEST } from '@ebbtide/node-bundle';
import { runScript, shellQuote } from '@ebbtide/processes';

/** The network namespace, and the rule with it, ends with the command. */
const PROBE = 'busybox unshare --net iptables -A INPUT -p sctp -m sctp --dport 1';

/**
 * kube-proxy loads all of its rules in one transaction. If the kernel lacks the `sctp` match, one SCTP Service would
 * therefore break every Service. On such a kernel, this writes an `iptables-restore` that leaves those rules out, and
 * resolves to its folder.
 */
export async function sctpFilterFolder(
  bin: string,
  folder = `${GUEST.state}/without-sctp`,
): Promise<string | undefined> {
  try {
    return void (await runScript(bin, PROBE));
  } catch {
    const script = `#!/bin/sh\ngrep -v -e ' -m sctp ' | ${shellQuote(`${bin}/iptables-restore`)} "$@"\n`;
    writeAtomically(`${folder}/iptables-restore`, script, 0o755);
    return folder;
  }
}
