import { GuardedHttp } from '@ebbtide/guarded-http';
import { accountSecret, Hosting } from '@ebbtide/hosting';
import { generateAttestationKey, MarketReader, OwnRepo, XrpcError } from '@ebbtide/market';
import { EbbtideError, messageOf, type SignInReply, type SignInRequest } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { bearerOf, Tokens } from '../keys/tokens';
import { GatewaySettings } from '../settings';
import { Homes } from './homes';

/** Who may use this installation, and who is calling. */
@Injectable()
export class Accounts {
  private readonly reader: MarketReader;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly tokens: Tokens,
    private readonly homes: Homes,
  ) {
    this.reader = new MarketReader(new GuardedHttp(settings.allowedRanges), settings.plcUrl);
  }

  /** Has the account's own PDS check the password, and gives the account its home. */
  async signIn({ account, appPassword }: SignInRequest): Promise<SignInReply> {
    this.requireListed(account);
    await new OwnRepo(this.reader, account, appPassword).signIn().catch((error: unknown) => {
      throw error instanceof XrpcError && error.status === 401
        ? new EbbtideError(
            'unauthorized',
            "appPassword must be one of the account's app passwords: its PDS refused it.",
          )
        : new EbbtideError(
            'unavailable',
            `The account's PDS could not check the password. ${messageOf(error)}`,
          );
    });
    const { api } = this.hosting;
    await this.homes.open(account);
    const secret = accountSecret(account);
    const stored = await secret.readOrCreate(api, async () => ({
      appPassword,
      attestationKey: await generateAttestationKey(),
    }));
    if (stored.appPassword !== appPassword) await secret.write(api, { ...stored, appPassword });
    return { account, ...(await this.tokens.forAccount(account)) };
  }

  async authenticate(authorization: string | undefined): Promise<string> {
    const account = await this.tokens.accountOf(bearerOf(authorization) ?? '');
    if (!account) {
      throw new EbbtideError(
        'unauthorized',
        'Authorization must be "Bearer" and an unexpired token from signing in to this gateway.',
      );
    }
    this.requireListed(account);
    return account;
  }

  private requireListed(account: string): void {
    if (this.settings.accounts.includes(account)) return;
    throw new EbbtideError(
      'forbidden',
      `account ${account} must be one that the operator lists in EBBTIDE_ACCOUNTS.`,
    );
  }
}
