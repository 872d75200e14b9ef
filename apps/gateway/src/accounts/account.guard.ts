import { AccountCache } from '@ebbtide/hosting';
import { EbbtideError, isDeleting } from '@ebbtide/sdk';
import { createParamDecorator, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyRequest } from 'fastify';
import { RateLimiter } from '../rate-limits/rate-limiter';
import { GatewaySettings } from '../settings';
import { AccountAccess } from './access';
import { AccountAllowlist } from './account-allowlist';
import { bearerOf, Tokens, type Person } from './tokens';

type SignedInRequest = FastifyRequest & { person?: Person };

/**
 * Changes who may call a route. The default is any token of an active account. `person` refuses named tokens, and
 * `operator` also refuses other accounts than the operator's. `barred` also allows an account that is suspended or
 * being deleted. The token of a console link is accepted only by `link` and `barred` routes.
 */
export const Admits = Reflector.createDecorator<'person' | 'operator' | 'barred' | 'link'>();

@Injectable()
export class AccountGuard implements CanActivate {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly reflector: Reflector,
    private readonly tokens: Tokens,
    private readonly accounts: AccountCache,
    private readonly access: AccountAccess,
    private readonly allowlist: AccountAllowlist,
    private readonly rates: RateLimiter,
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
        'Authorization must be "Bearer" followed by a token from this gateway that has not expired or been revoked. Run `ebb login` to sign in.',
      );
    }
    const { did, suspended } = account.spec;
    this.rates.charge(did);
    request.person = person;
    if (admits === 'barred') return true;
    if (!this.allowlist.allows(did)) throw this.allowlist.notAllowedError(did);
    if (suspended) throw new EbbtideError('forbidden', `The operator has suspended account ${did}.`);
    if (isDeleting(account)) throw new EbbtideError('forbidden', `Account ${did} is being deleted.`);
    if ((admits === 'link') !== (token.link === true))
      throw new EbbtideError(
        'forbidden',
        "A console link's token can only be exchanged for a sign-in, and no other token can be exchanged.",
      );
    if (admits === 'operator' && did !== this.settings.operator)
      throw new EbbtideError('forbidden', 'Only the account that EBBTIDE_OPERATOR_DID names may do this.');
    if (admits && token.name)
      throw new EbbtideError(
        'forbidden',
        `The named token ${token.name} may not do this. Run \`ebb login\` to sign in as yourself.`,
      );
    return true;
  }
}

const personIn = (context: ExecutionContext): Person | undefined =>
  context.switchToHttp().getRequest<SignedInRequest>().person;

/** The DID of the caller, on a route that `AccountGuard` guards. */
export const Account = createParamDecorator((_: unknown, context) => personIn(context)?.account);

/** The caller's DID together with the id of its token. */
export const Caller = createParamDecorator((_: unknown, context) => personIn(context));
