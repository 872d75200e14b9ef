import { WatchedAccounts } from '@ebbtide/hosting';
import { EbbtideError, isDeleting } from '@ebbtide/sdk';
import { createParamDecorator, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyRequest } from 'fastify';
import { bearerOf, Tokens, type Person } from './tokens';
import { Rates } from '../rate-limits/rates';
import { GatewaySettings } from '../settings';
import { Access } from './access';
import { Door } from './door';

type SignedInRequest = FastifyRequest & { person?: Person };

/**
 * Who may call a route, if not any token of an account in good standing. `person` refuses a named token, and
 * `barred` also lets in an account that is suspended or being deleted. A link's token passes only `link` and `barred`.
 */
export const Admits = Reflector.createDecorator<'person' | 'operator' | 'barred' | 'link'>();

@Injectable()
export class AccountGuard implements CanActivate {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly reflector: Reflector,
    private readonly tokens: Tokens,
    private readonly accounts: WatchedAccounts,
    private readonly access: Access,
    private readonly door: Door,
    private readonly rates: Rates,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    const admits = this.reflector.getAllAndOverride(Admits, [context.getHandler(), context.getClass()]);
    const person = await this.tokens.personOf(bearerOf(request.headers.authorization) ?? '');
    if (person) await this.access.catchUp(person, person.issuedAt);
    const token = person && this.access.tokenOf(person);
    const account = person && this.accounts.get(person.account);
    if (!token || !account) {
      throw new EbbtideError(
        'unauthorized',
        'Authorization must be "Bearer" and a token of this gateway that has not expired or been revoked. `ebb login` signs in.',
      );
    }
    const { did, suspended } = account.spec;
    this.rates.charge(did);
    request.person = person;
    if (admits === 'barred') return true;
    if (!this.door.keeps(did)) throw this.door.refusal(did);
    if (suspended) throw new EbbtideError('forbidden', `The operator has suspended account ${did}.`);
    if (isDeleting(account)) throw new EbbtideError('forbidden', `Account ${did} is being deleted.`);
    if ((admits === 'link') !== (token.link === true))
      throw new EbbtideError(
        'forbidden',
        "A link's token is exchanged for a sign-in, and no other token is.",
      );
    if (admits === 'operator' && did !== this.settings.operator)
      throw new EbbtideError('forbidden', 'Only the account that EBBTIDE_OPERATOR_DID names may do this.');
    if (admits && token.name)
      throw new EbbtideError(
        'forbidden',
        `The token ${token.name} may not do this. \`ebb login\` signs a person in.`,
      );
    return true;
  }
}

const personIn = (context: ExecutionContext): Person | undefined =>
  context.switchToHttp().getRequest<SignedInRequest>().person;

/** The DID of the caller, on a route that `AccountGuard` guards. */
export const Account = createParamDecorator((_: unknown, context) => personIn(context)?.account);

/** And with it, the id of its token. */
export const Caller = createParamDecorator((_: unknown, context) => personIn(context));
