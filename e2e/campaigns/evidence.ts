import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder, readIfPresent } from '@ebbtide/files';
import { listGuests } from '@ebbtide/local-stack';
import { GUEST } from '@ebbtide/node-bundle';
import { SERVICES } from '@ebbtide/sdk';
import { asRoot, start } from '../support/shell';
import type { Stack } from '../support/stack';
import type { Ledger } from './ledger';
import { Work } from './work';

const COPY_EVERY_MS = 10_000;
const HOSTED = 'clusters.ebbtide.dev,computecontracts,volumes.ebbtide.dev,routes.ebbtide.dev,leases';

/** Collects what explains a failure, beside the stack's own logs. A failure can't be replayed. */
export class Evidence {
  private readonly copying = new Work();

  constructor(
    private readonly stack: Stack,
    private readonly ledger: Ledger,
    private readonly folder: string,
  ) {
    mkdirSync(join(folder, 'guests'));
    // A guest's logs go with it, which is often before anything is known to be wrong.
    this.copying.keep('copies', COPY_EVERY_MS, () => this.keepGuestLogs());
  }

  async keepResources() {
    const { stack, folder } = this;
    await this.keepGuestLogs();
    writeFileSync(join(folder, 'nodeclaims.json'), JSON.stringify([...this.ledger.claims.values()], null, 1));
    await this.keepAnswer('hosting.yaml', stack.env['EBB_HOST_KUBECONFIG']!, HOSTED, '-oyaml');
    for (const name of listFolder(stack.dir).filter((each) => each.endsWith('.kubeconfig'))) {
      const kubeconfig = join(stack.dir, name);
      await this.keepAnswer(name.replace('kubeconfig', 'txt'), kubeconfig, 'nodes,pods,events', '-owide');
    }
    const logs = ['.', '-name', '*.log', '-exec', 'cp', '--parents', '-t', folder, '{}', '+'];
    await start('env', ['-C', stack.folder.data('gateway/control-planes'), 'find', ...logs]).done;
  }

  /** A service's or bidder's name for each exception that ended it. Node's report of one ends with its version. */
  crashes() {
    return [...SERVICES, 'bidder-1', 'bidder-2', 'bidder-3'].flatMap((name) =>
      (readIfPresent(this.stack.folder.log(name))?.match(/^Node\.js v/gm) ?? []).map(() => name),
    );
  }

  close() {
    return this.copying.stop();
  }

  private async keepAnswer(file: string, kubeconfig: string, ...args: string[]) {
    const command = ['--kubeconfig', kubeconfig, 'get', '-A', ...args];
    const { stdout, stderr } = await start('kubectl', command, { env: this.stack.env, timeoutMs: 10_000 })
      .done;
    writeFileSync(join(this.folder, file), stdout + stderr);
  }

  private async keepGuestLogs() {
    for (const { pid, role } of listGuests(this.stack.folder)) {
      const init = readIfPresent(`/proc/${pid}/task/${pid}/children`)?.trim();
      const script = 'cd "$0" && tail -n 400 *.log';
      const logs = await asRoot('sh', '-c', script, `/proc/${init}/root${GUEST.logs}`).catch(() => '');
      if (logs) writeFileSync(join(this.folder, 'guests', `${role}.log`), logs);
    }
  }
}
