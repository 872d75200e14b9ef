import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { readIfPresent } from '@ebbtide/files';
import { messageOf } from '@ebbtide/sdk';
import { Health as ServiceHealth, Log } from '@ebbtide/service';
import { VaultClient, VaultError } from '@ebbtide/vault';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { SecretsSettings } from '../settings';

/** The vault is polled, because it sends no notification when it is sealed. */
const CHECK_MS = 1_000;
const STALE_TOKEN_MS = 30_000;

/** Exactly one of the two fields is set. */
export interface Health {
  problem?: string;
  upSince?: number;
}

interface Token {
  policies: string[];
  renewable: boolean;
  /** In seconds. */
  ttl: number;
  creation_ttl: number;
}

/** The connection to the vault. It renews the token, reloads the CA file, and tracks whether the vault is available. */
@Injectable()
export class Vault implements OnModuleInit {
  client: VaultClient;
  /** The CA of the vault's certificate, unless the system trusts it. */
  ca: string | undefined;
  health: Health = { problem: 'The vault has not been checked yet.' };
  private refusedSince: number | undefined;
  /** The last renewal's lifetime in seconds. For a non-periodic token, it shrinks as the maximum TTL approaches. */
  private renewedFor: number | undefined;
  private readonly handlers: (() => void)[] = [];

  constructor(
    private readonly settings: SecretsSettings,
    private readonly log: Log,
    serviceHealth: ServiceHealth,
    private readonly clock: Clock,
  ) {
    serviceHealth.depend('vault', () => this.health.problem);
    this.ca = this.readCa();
    this.client = this.connect();
  }

  async onModuleInit(): Promise<void> {
    await this.check();
    void this.checkForever();
  }

  /** The handler is called when the vault's health or its CA changes. */
  onChange(handler: () => void): void {
    this.handlers.push(handler);
  }

  async check(): Promise<void> {
    const [ca, problem] = [this.ca, this.health.problem];
    try {
      this.ca = this.readCa() ?? ca;
      // The old client's connections end when they are idle.
      if (this.ca !== ca) this.client = this.connect();
      await this.renewTokenIfDue();
      this.refusedSince = undefined;
      if (problem !== undefined) this.health = { upSince: this.clock.now() };
    } catch (error) {
      this.health = { problem: messageOf(error) };
      if (!(error instanceof VaultError && error.status === 403)) this.refusedSince = undefined;
      else this.exitIfTokenIsStale();
      const said = error instanceof VaultError ? error.said : undefined;
      if (this.health.problem !== problem)
        this.log.warn({ ...this.health, said }, 'The vault is unavailable');
    }
    if (this.ca !== ca || this.health.problem !== problem) for (const handler of this.handlers) handler();
  }

  /** The token comes from a Secret, which is read again only when the container restarts. */
  private exitIfTokenIsStale(): void {
    const refusedMs = this.clock.now() - (this.refusedSince ??= this.clock.now());
    if (this.settings.runtime !== 'kubernetes' || refusedMs < STALE_TOKEN_MS) return;
    this.log.error(
      {},
      'The vault refuses EBBTIDE_VAULT_TOKEN, so this replica exits, to restart with a new token',
    );
    process.kill(process.pid, 'SIGTERM');
  }

  private async checkForever(): Promise<never> {
    for (;;) await sleep(CHECK_MS, undefined, { ref: false }).then(() => this.check());
  }

  private async renewTokenIfDue(): Promise<void> {
    const { data } = await this.client.call<{ data: Token }>('GET', 'auth/token/lookup-self');
    if (data.policies.includes('root')) {
      this.log.error(
        {},
        "EBBTIDE_VAULT_TOKEN must be a token with only Ebbtide's policy, and is a root token",
      );
      process.exit(1);
    }
    if (!data.renewable || data.ttl >= (this.renewedFor ?? data.creation_ttl) * 0.9) return;
    const { auth } = await this.client.call<{ auth?: { lease_duration: number } }>(
      'POST',
      'auth/token/renew-self',
    );
    this.renewedFor = auth?.lease_duration;
  }

  /** A file that is being rewritten counts as unchanged. */
  private readCa(): string | undefined {
    const text = this.settings.vaultCaCert && readIfPresent(this.settings.vaultCaCert);
    return text?.trimEnd().endsWith('-----END CERTIFICATE-----') ? text : undefined;
  }

  private connect(): VaultClient {
    return new VaultClient({ url: this.settings.vaultUrl, ca: this.ca, token: this.settings.vaultToken });
  }
}
