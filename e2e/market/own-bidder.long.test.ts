import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { GUESTS_PER_BIDDER, MAX_BIDDERS } from '@ebbtide/local-stack';
import { NSID, Vouches } from '@ebbtide/market';
import { Sandbox } from '@ebbtide/sandbox';
import { pod } from '../support/cluster';
import { readerOf } from '../support/market';
import { consentInBrowser, converse, queryPds } from '../support/oauth';
import { Person, takeVouchesBack } from '../support/people';
import { asRoot, eventually, patient, sh, signalBidder } from '../support/shell';
import { EBB, Stack } from '../support/stack';

const stack = await Stack.open();
const vouchOf = async (person: Person, did: string) =>
  (await readerOf(stack).find(person.did, Vouches, did))?.value;
const stateOf = async (person: Person, did: string) =>
  (await person.ebbJson('bidders')).find((bidder: any) => bidder.did === did)?.state;
const said = async (person: Person, ...args: string[]) =>
  (await converse(person, args).done) as { code: number; said: string };

afterAll(() => takeVouchesBack(stack));

/** A machine that is offered with `ebb bidder setup`, and run by its unit's own command. */
class Machine {
  private readonly folder = fs.mkdtempSync(join(stack.dir, 'machine-'));
  private readonly config = join(this.folder, 'bidder.yaml');
  private readonly unit = join(this.folder, 'ebb-bidder.service');
  private readonly stateDir = join(this.folder, 'state');
  private exited: Promise<string> | undefined;

  async setUp(provider: Person, ...flags: string[]) {
    const { password } = await stack.callPds(
      'com.atproto.server.createAppPassword',
      { name: 'bidder' },
      provider.accessJwt,
    );
    const settings = {
      account: provider.handle,
      config: this.config,
      unit: this.unit,
      'state-dir': this.stateDir,
      driver: 'sandbox',
      'plc-url': `http://${stack.network.address('plc')}`,
      'handle-resolver': `http://${stack.network.address('pds')}`,
      'allow-range': '127.0.0.0/8',
      // The stack's gateway is reachable only on the stack's bridge.
      bridge: stack.folder.bridge,
      'host-address': stack.network.bridgeAddress,
      'listen-port': stack.network.bidderPort(MAX_BIDDERS - 1),
      'cache-dir': stack.folder.run('guest-cache'),
      'guest-cpus': 64,
    };
    const args = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    const output = await sh(EBB, ['bidder', 'setup', ...args, '--no-egress', ...flags], {
      env: { EBB_BIDDER_PASSWORD: password },
    });
    // The stack's own bidders use the lower addresses of that bridge.
    const hosts = `sandbox:\n  guestHosts: {first: ${255 - GUESTS_PER_BIDDER}, last: 254}\n`;
    fs.writeFileSync(this.config, fs.readFileSync(this.config, 'utf8').replace('sandbox:\n', hosts));
    return output;
  }

  async start() {
    const [, command] = /^ExecStart=(.*)$/m.exec(fs.readFileSync(this.unit, 'utf8'))!;
    const log = join(this.folder, 'log');
    fs.rmSync(log, { force: true });
    this.exited = asRoot('env', '-i', 'sh', '-c', `exec ${command} >"$0"`, log);
    const started = eventually(() => expect(fs.readFileSync(log, 'utf8')).toContain('"msg":"Started"'));
    await Promise.race([this.exited, started]);
  }

  /** As systemd does it under `KillMode=process`. */
  async restart() {
    await signalBidder('TERM', this.stateDir);
    await this.exited;
    await this.start();
  }

  guests() {
    return Sandbox.all(join(this.stateDir, 'guests')).filter((guest) => guest.running());
  }

  /** The unit is restarted only after a failure, so the bidder must exit with status 0. */
  async remove() {
    if (this.exited) await Promise.all([asRoot(EBB, 'bidder', 'stop', '--config', this.config), this.exited]);
    await asRoot('rm', '-r', this.folder);
  }
}

async function runPod(tenant: Person, name: string) {
  const kubectl = await tenant.kubectlFor('mine');
  await kubectl.apply(pod(name));
  await kubectl('wait', '--for=condition=Ready', `--timeout=${patient(60)}s`, `pod/${name}`).catch(
    async (cause) => {
      throw new Error(await tenant.ebb('nodes', 'mine', '-o', 'wide'), { cause });
    },
  );
  return kubectl;
}

describe.each(['its own account', 'another account'])('a machine that is set up for %s', (served) => {
  it('supplies a node once it is trusted, with no association, and none after it is untrusted', async () => {
    const tenant = await Person.signedIn(stack, 'tenant');
    const provider = served === 'its own account' ? tenant : await Person.create(stack, 'provider');
    const machine = new Machine();
    await tenant.ebb('cluster', 'create', 'mine', '--wait', '--hold', '0');
    try {
      const output = await machine.setUp(
        provider,
        ...(provider === tenant ? [] : ['--serve', tenant.handle]),
      );
      await machine.start();
      expect(await stateOf(tenant, provider.did)).toBeUndefined();

      const trust = /^ +ebb (bidders trust \S+)$/m.exec(output)![1]!.split(' ');
      expect(await said(tenant, ...trust)).toEqual({
        code: 0,
        said: expect.stringContaining('It will be asked'),
      });
      expect(await vouchOf(tenant, provider.did)).toEqual({
        $type: NSID.vouch,
        kind: 'vouch',
        createdAt: expect.any(String),
      });
      const kubectl = await runPod(tenant, 'first');
      expect((await tenant.api.listNodes('mine')).map(({ status }) => status.bidder)).toEqual([provider.did]);
      expect((await tenant.api.getAssociation()).state).toBe('needs-alias');

      await machine.restart();
      expect(await kubectl('exec', 'first', '--', 'echo', 'here')).toBe('here\n');

      expect(await tenant.ebbJson('bidders', 'untrust', provider.handle)).toEqual({
        bidder: provider.did,
        changed: true,
        affectsSignIn: false,
      });
      expect([await vouchOf(tenant, provider.did), machine.guests().length]).toEqual([undefined, 1]);
      await kubectl('delete', 'pod/first');
      await eventually(() => expect(machine.guests()).toEqual([]));
      await kubectl.apply(pod('second'));
      await eventually(async () =>
        expect((await tenant.api.listNodes('mine'))[1]?.status.phase).toBe('Declined'),
      );
      expect(machine.guests()).toEqual([]);
    } finally {
      await tenant.ebb('cluster', 'delete', 'mine', '--wait').finally(() => machine.remove());
    }
  });
});

describe('`ebb bidders trust` and `untrust`', () => {
  const listed = stack.record.accounts['bidder-1']!.did;
  const consent = consentInBrowser();

  it('discard a record that is not a plain vouch only by force, and say what remains', async () => {
    const tenant = await Person.signedIn(stack, 'careful');
    const record = { $type: NSID.vouch, kind: 'denounce', reason: 'Slow' };
    await stack.callPds(
      'com.atproto.repo.putRecord',
      { repo: tenant.did, collection: NSID.vouch, rkey: listed, record },
      tenant.accessJwt,
    );
    for (const verb of ['trust', 'untrust'])
      await expect(tenant.ebb('bidders', verb, listed)).rejects.toThrow(
        'a denouncement with the reason "Slow"',
      );
    expect([await vouchOf(tenant, listed), await stateOf(tenant, listed)]).toEqual([record, 'denied']);

    expect((await said(tenant, 'bidders', 'trust', listed, '--force')).said).toContain(
      'replaced a denouncement',
    );
    expect(await tenant.api.trustBidder(listed)).toMatchObject({
      changed: false,
      report: { state: 'trusted' },
    });
    expect((await said(tenant, 'bidders', 'untrust', listed)).said).toContain(
      'still trusted: The operator lists it',
    );
    expect(await tenant.api.untrustBidder(listed)).toMatchObject({ changed: false });
    await expect(tenant.ebb('bidders', 'trust', 'nobody.test')).rejects.toThrow('No account has the handle');
  });

  it('tell the operator that its vouch also admits the account', async () => {
    const { did } = await Person.create(stack, 'vouched');
    expect(await stack.api.trustBidder(did)).toMatchObject({
      affectsSignIn: true,
      report: { state: 'unreachable' },
    });
    expect(await stack.api.untrustBidder(did)).toMatchObject({ affectsSignIn: true, changed: true });
  });

  it('work with an OAuth sign-in, and ask one without the scope to sign in again, but do not end it', async () => {
    const tenant = await Person.create(stack, 'oauth');
    await tenant.vouch();
    const signIn = async () => {
      const login = converse(tenant, ['login', tenant.handle, ...tenant.where], { BROWSER: 'true' });
      await consent(await login.until(/http:\S+request_uri\S+/), tenant);
      expect(await login.done).toMatchObject({ code: 0 });
    };
    const inPds = (sql: string) => queryPds(stack.folder.data('pds'), `${sql} where did = ?`, tenant.did);
    await signIn();
    const without = (column: string) => `${column} = replace(${column}, '&collection=${NSID.vouch}', '')`;
    inPds(`update token set ${without('scope')}, ${without('parameters')}`);
    await eventually(async () => {
      await tenant.api.trustBidder(listed).catch(() => undefined);
      const verb = (await vouchOf(tenant, listed)) ? 'untrust' : 'trust';
      await expect(tenant.ebb('bidders', verb, listed)).rejects.toThrow(
        'but not write vouches. Run `ebb login`',
      );
    });
    expect((await tenant.api.getAccount()).authorization).toBe('Valid');

    await signIn();
    await eventually(() => tenant.api.trustBidder(listed));
    expect(await tenant.api.untrustBidder(listed)).toMatchObject({ changed: true });
  });
});
