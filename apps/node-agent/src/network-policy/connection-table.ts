import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { forgetConnectionsScript, trackedAddresses } from '@ebbtide/network-policy';
import { runScript } from '@ebbtide/processes';

/** A documentation address, which no connection has. */
const UNUSED_ADDRESS = '203.0.113.0';

/**
 * The kernel's conntrack entries. A kernel without `NF_CT_NETLINK` lists them but can't delete them, so there an address
 * rests until its entries have expired.
 */
export class ConnectionTable {
  private readOnly: Promise<boolean> | undefined;

  constructor(
    /** The folder with `conntrack`. */
    private readonly bin: string,
    private readonly listing = '/proc/net/nf_conntrack',
  ) {}

  /** The addresses with entries that `forget` can't delete. */
  async undeletable(): Promise<Set<string>> {
    return trackedAddresses((await this.isReadOnly()) ? await readFile(this.listing, 'latin1') : '');
  }

  async forget(address: string): Promise<void> {
    if (!(await this.isReadOnly())) await runScript(this.bin, forgetConnectionsScript(address));
  }

  private isReadOnly(): Promise<boolean> {
    return (this.readOnly ??= runScript(this.bin, forgetConnectionsScript(UNUSED_ADDRESS)).then(
      () => false,
      () => existsSync(this.listing),
    ));
  }
}
