import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { expect } from '@jest/globals';
import { pollUntil } from '@ebbtide/concurrency';
import { DEFAULT_SHAPES } from '@ebbtide/settings';
import { patient, sh, start } from './shell';
import { Stack } from './stack';

type Settings = Record<string, string>;
type Server = ReturnType<typeof start> & { ebb: string };

/** A server that a test has forgotten ends after this long. */
const LIFETIME_MS = 3_600_000;

async function serve(ebb: string, dir: string, settings: Settings): Promise<Server> {
  const server = start(ebb, ['local', 'serve', '--dir', dir], { env: settings, timeoutMs: LIFETIME_MS });
  const isServing = () => server.output.stderr.includes(`Serving at ${settings['EBBTIDE_PUBLIC_URL']}.`);
  await pollUntil(() => isServing() || server.child.exitCode !== null, {
    timeoutMs: patient(240_000),
    intervalMs: 200,
  });
  if (!isServing())
    throw new Error(`The single host in ${dir} did not start:\n${(await server.stop()).stderr}`);
  return { ...server, ebb };
}

/** `ebb local serve`. Another stack is the outside world: it has the account and the bidder, and its bridge the address. */
export class SingleHost extends Stack {
  private constructor(
    dir: string,
    env: Settings,
    private readonly outside: Stack,
    private readonly settings: Settings,
    private server: Server,
  ) {
    super(dir, env, outside);
  }

  /** `ebb` is the program that serves it, and that its tenant uses. */
  static async start(outside: Stack, ebb: string, more: Settings = {}) {
    const dir = mkdtempSync(join(tmpdir(), 'ebbtide-host-'));
    const { network, account, appPassword, record } = outside;
    const [main, tunnel] = [5, 6].map((index) => `${network.bridgeAddress}:${network.bidderPort(index)}`);
    // The bidder reserves each guest's whole disk, which is 20Gi by default. The release has no `EBBTIDE_NODE_DISK`.
    const shapes = join(outside.dir, 'single-host-shapes.json');
    writeFileSync(
      shapes,
      JSON.stringify({ shapes: DEFAULT_SHAPES.map((shape) => ({ ...shape, disk: '2Gi' })) }),
    );
    const settings = {
      EBBTIDE_SHAPES: shapes,
      EBBTIDE_PUBLIC_URL: `https://${main}`,
      EBBTIDE_LISTEN: main!,
      EBBTIDE_TUNNEL_LISTEN: tunnel!,
      EBBTIDE_ACCOUNTS: account,
      EBBTIDE_OPERATOR_DID: account,
      EBBTIDE_MARKET_BIDDER_DIDS: record.accounts['bidder-1']!.did,
      EBBTIDE_PLC_URL: `http://${network.address('plc')}`,
      EBBTIDE_ALLOWED_RANGES: '127.0.0.0/8',
      ...more,
    };
    const server = await serve(ebb, dir, settings);
    const env = {
      PATH: dirname(ebb) + delimiter + outside.env['PATH'],
      EBB_URL: settings.EBBTIDE_PUBLIC_URL,
      EBB_CA_FILE: join(dir, 'run/pki/ca.crt'),
      EBB_HOST_KUBECONFIG: join(dir, 'run/host.kubeconfig'),
    };
    try {
      const token = await sh(ebb, ['token', 'sign-in', account], { env, input: `${appPassword}\n` });
      return new SingleHost(dir, { ...env, EBB_TOKEN: token.trim() }, outside, settings, server);
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  override guests() {
    return this.outside.guests();
  }

  /** What `systemctl restart` does, after the checkout has become that of `ebb`. */
  async restartWith(ebb: string) {
    expect(await this.server.stop()).toMatchObject({ code: 0 });
    expect(await sh(ebb, ['local', 'ps', '--dir', this.dir, '-o', 'json'])).toBe('[]\n');
    this.server = await serve(ebb, this.dir, this.settings);
  }

  async remove() {
    await sh(this.server.ebb, ['local', 'down', '--dir', this.dir]);
    await this.server.done;
    rmSync(this.dir, { recursive: true });
  }
}
