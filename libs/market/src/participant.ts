import { Secp256k1Keypair } from '@atproto/crypto';
import { sign } from './attestation';
import { bodyOf, parseAs, XrpcError } from './errors';
import { OwnRepo } from './own-repo';
import type { Endpoint, Procedure } from './procedures';
import { xrpcUrl, type MarketReader } from './reader';
import { keyBindingKey } from './record-keys';
import { KeyBindings, type Collection, type RecordValue, type Stored } from './records';
import { PasswordSession, type Session } from './session';

export type ParticipantCredentials = {
  did: string;
  /** In hexadecimal. */
  attestationKey: string;
} & ({ appPassword: string } | { session: Session });

/** One account on the market, as requester or as bidder: it writes its records, and calls its peers. */
export class Participant {
  readonly did: string;
  private readonly repo: OwnRepo;
  private key: Promise<Secp256k1Keypair> | undefined;

  constructor(
    readonly reader: MarketReader,
    private readonly credentials: ParticipantCredentials,
    private readonly side: 'market_requester' | 'bidder_attestation',
  ) {
    this.did = credentials.did;
    const session =
      'session' in credentials
        ? credentials.session
        : new PasswordSession(reader, this.did, credentials.appPassword);
    this.repo = new OwnRepo(this.did, session, reader.clock);
  }

  /**
   * Signs in and publishes the record that binds the signing key to the account, so that the first contract does not
   * wait for that.
   */
  async prepare(): Promise<void> {
    await this.boundKey();
  }

  /** Writes a record unless one exists under that key, and returns the stored record. Repeating it changes nothing. */
  async create<T>(
    collection: Collection<T>,
    rkey: string,
    fields: NoInfer<T>,
    signed?: 'signed',
  ): Promise<Stored<T>> {
    const plain = this.stamped(collection, fields);
    const value = signed ? await sign(plain, this.did, await this.boundKey()) : plain;
    try {
      return { ...(await this.repo.put(collection.nsid, rkey, value, true)), value: value as T };
    } catch (error) {
      const taken = error instanceof XrpcError && error.error === 'InvalidSwap';
      const existing = taken ? await this.reader.find(this.did, collection, rkey) : undefined;
      if (!existing) throw error;
      return existing;
    }
  }

  async overwrite<T>(collection: Collection<T>, rkey: string, fields: NoInfer<T>): Promise<string> {
    return (await this.repo.put(collection.nsid, rkey, this.stamped(collection, fields), false)).uri;
  }

  delete(collection: Collection<unknown>, rkey: string): Promise<void> {
    return this.repo.delete(collection.nsid, rkey);
  }

  /** Calls a peer. A refusal is thrown as an `XrpcError`, even if the peer sent it with status 200. */
  async call<In extends object, Out extends { ok?: boolean; error?: string }>(
    peer: string,
    endpoint: Endpoint,
    { nsid, service, output }: Procedure<In, Out>,
    body: In,
  ): Promise<Out> {
    const url = xrpcUrl(await this.reader.identities.urlOf(endpoint.url), nsid);
    const audience = endpoint.dialect === 'go' ? peer + service : `did:web:${url.host}`;
    // Wrapped in a plain Error, so that a refusal by our own PDS is not mistaken for the peer's.
    const token = await this.repo.serviceToken(audience, nsid).catch((cause: Error) => {
      throw new Error(cause.message, { cause });
    });
    const what = `${nsid.split('.').at(-1) ?? nsid} at ${peer}`;
    const answer = parseAs(
      output,
      bodyOf(await this.reader.http.json(url, { token, body }), what),
      `The answer to ${what}`,
    );
    if (answer.ok === false) throw new XrpcError(403, 'Forbidden', `${what}: ${answer.error ?? 'refused'}`);
    return answer;
  }

  private boundKey(): Promise<Secp256k1Keypair> {
    this.key ??= this.bindKey().catch((error: unknown) => {
      this.key = undefined;
      throw error;
    });
    return this.key;
  }

  private async bindKey(): Promise<Secp256k1Keypair> {
    const key = await Secp256k1Keypair.import(this.credentials.attestationKey);
    const binding = { keyId: key.did(), challenge: this.did, service: this.side };
    await this.create(KeyBindings, keyBindingKey(this.did, key.did()), binding);
    return key;
  }

  /**
   * Adds `$type` and `createdAt`. The JSON round trip drops undefined fields, so that the signed value equals the
   * stored one.
   */
  private stamped<T>({ nsid }: Collection<T>, fields: T): RecordValue {
    const record = { $type: nsid, createdAt: this.reader.clock.timestamp(), ...fields };
    return JSON.parse(JSON.stringify(record)) as RecordValue;
  }
}
