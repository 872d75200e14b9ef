import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Secp256k1Keypair } from '@atproto/crypto';
import plc from '@did-plc/lib';
import { NSID } from '@ebbtide/market';
import { GatewayClient } from '@ebbtide/sdk';
import type { Installation } from './installation';
import { sh, start } from './shell';

const vouched: string[] = [];

async function asOperator(stack: Installation, method: string, bodies: object[]) {
  const { account: repo, appPassword: password } = stack;
  const { accessJwt } = await stack.callPds('com.atproto.server.createSession', {
    identifier: repo,
    password,
  });
  for (const body of bodies)
    await stack.callPds(`com.atproto.repo.${method}`, { repo, collection: NSID.vouch, ...body }, accessJwt);
}

export function vouchFor(stack: Installation, did: string) {
  vouched.push(did);
  return asOperator(stack, 'putRecord', [{ rkey: did, record: { $type: NSID.vouch } }]);
}

/** Or other tests would find them among the operator's bidders. */
export async function takeVouchesBack(stack: Installation) {
  await asOperator(
    stack,
    'deleteRecord',
    vouched.splice(0).map((rkey) => ({ rkey })),
  );
  await stack.api.listBidders();
}

/** A DID whose document names any PDS. */
export async function registerDid(stack: Installation, pds: string) {
  const signer = await Secp256k1Keypair.create();
  const keys = { signer, signingKey: signer.did(), rotationKeys: [signer.did()] };
  return new plc.Client(stack.env['EBB_PLC_URL']!).createDid({ ...keys, handle: 'nobody.test', pds });
}

/** An account on the installation's PDS, with a terminal of its own. */
export class Person {
  readonly env: Record<string, string | undefined>;

  private constructor(
    readonly stack: Installation,
    readonly did: string,
    public handle: string,
    readonly password: string,
    readonly accessJwt: string,
  ) {
    const unset = { EBB_URL: undefined, EBB_TOKEN: undefined, EBB_CA_FILE: undefined };
    this.env = { ...stack.env, ...unset, EBB_CONFIG: join(stack.dir, `${handle}.json`) };
  }

  static async create(stack: Installation, name: string) {
    const [handle, password] = [
      `${name}-${randomBytes(3).toString('hex')}.test`,
      randomBytes(12).toString('hex'),
    ];
    const account = { handle, password, email: `${handle}@ebbtide.test` };
    const { did, accessJwt } = await stack.callPds('com.atproto.server.createAccount', account);
    return new Person(stack, did, handle, password, accessJwt);
  }

  /** Vouched for, and signed in with an app password. */
  static async signedIn(stack: Installation, name: string) {
    const person = await Person.create(stack, name);
    await person.vouch();
    await person.login();
    return person;
  }

  get where() {
    return ['--url', this.stack.env['EBB_URL']!, '--ca-file', this.stack.env['EBB_CA_FILE']!];
  }

  get token(): string {
    return JSON.parse(readFileSync(this.env['EBB_CONFIG']!, 'utf8')).all[0].token;
  }

  get api() {
    return new GatewayClient({ url: this.stack.env['EBB_URL']!, token: this.token, ca: this.stack.ca });
  }

  vouch() {
    return vouchFor(this.stack, this.did);
  }

  async login(...flags: string[]) {
    const name = randomBytes(4).toString('hex');
    const { password } = await this.stack.callPds(
      'com.atproto.server.createAppPassword',
      { name },
      this.accessJwt,
    );
    return sh('ebb', ['login', this.handle, ...this.where, '--app-password', ...flags], {
      env: this.env,
      input: password,
    });
  }

  ebb(...args: string[]) {
    return sh('ebb', args, { env: this.env });
  }

  async ebbJson(...args: string[]) {
    return JSON.parse(await this.ebb(...args, '-o', 'json'));
  }

  /** kubectl, with the kubeconfig that `ebb` gives this person. */
  async kubectlFor(cluster: string) {
    const [text, file] = [
      await this.ebb('kubeconfig', cluster),
      join(this.stack.dir, `${randomBytes(6).toString('hex')}.yaml`),
    ];
    writeFileSync(file, text);
    const env = { ...this.env, KUBECONFIG: file };
    return Object.assign((...args: string[]) => sh('kubectl', args, { env }), {
      text,
      start: (...args: string[]) => start('kubectl', args, { env }),
      apply: (object: object) => sh('kubectl', ['apply', '-f', '-'], { env, input: JSON.stringify(object) }),
    });
  }
}
