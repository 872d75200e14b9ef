import { freePort, LOOPBACK, startProgram } from './program';

/** A DNS server that resolves every name to loopback, has only the TXT records that it is given, and asks no other. */
export class DnsServer {
  private constructor(
    readonly address: string,
    private readonly managementUrl: string,
    readonly stop: () => Promise<void>,
  ) {}

  static async start(): Promise<DnsServer> {
    const [dns, management] = [await freePort(), await freePort()];
    const unused = ['http01', 'https01', 'tlsalpn01', 'defaultIPv6'].map((flag) => `-${flag}=`);
    const args = [`-dns01=${LOOPBACK}:${dns}`, `-management=${LOOPBACK}:${management}`, ...unused];
    const stop = await startProgram('pebble-challtestsrv', args, [dns, management]);
    return new DnsServer(`${LOOPBACK}:${dns}`, `http://${LOOPBACK}:${management}`, stop);
  }

  addTxt(name: string, value: string): Promise<void> {
    return this.manage('set-txt', name, value);
  }

  clearTxt(name: string): Promise<void> {
    return this.manage('clear-txt', name);
  }

  /** While a name is failing, every query for it is answered with SERVFAIL. */
  setFailing(name: string, isFailing: boolean): Promise<void> {
    return this.manage(isFailing ? 'set-servfail' : 'clear-servfail', name);
  }

  /** How often a name has been asked for. */
  async queriesFor(name: string): Promise<number> {
    return ((await (await this.post('dns-request-history', { host: name })).json()) as unknown[]).length;
  }

  private async manage(action: string, name: string, value?: string): Promise<void> {
    await (await this.post(action, { host: `${name}.`, value })).text();
  }

  private async post(action: string, body: object): Promise<Response> {
    const response = await fetch(`${this.managementUrl}/${action}`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`The DNS server refused ${action}: ${await response.text()}`);
    return response;
  }
}
