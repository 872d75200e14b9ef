import { OwnedClusters } from '@ebbtide/clusters';
import { AccountCache } from '@ebbtide/hosting';
import {
  ClusterAddress,
  EbbtideError,
  isDeleting,
  parseClusterAddress,
  parsePayload,
  type NarrowToken,
} from '@ebbtide/sdk';
import { createParamDecorator, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyRequest } from 'fastify';
import { RateLimiter } from '../rate-limits/rate-limiter';
import { GatewaySettings } from '../settings';
import { AccountAccess } from './access';
import { AccountAllowlist } from './account-allowlist';
import { isNarrow, refusal, requireAccess, type Need } from './token-scope';
import { bearerOf, Tokens, type Person } from './tokens';

type SignedInRequest = FastifyRequest<{ Params: { name?: string } }> & {
  person?: Person;
  narrow?: NarrowToken;
};

/**
 * Changes who may call a route. The default is any token of an active account. `person` refuses named tokens, and
 * `operator` also refuses other accounts than the operator's. `barred` also allows an account that is suspended or
 * being deleted. The token of a console link is accepted only by `link` and `barred` routes.
 */
export const Admits = Reflector.createDecorator<'person' | 'operator' | 'barred' | 'link'>();

/** Opens a route to narrow tokens. A route without it refuses them. */
export const Needs = Reflector.createDecorator<Need>();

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
    private readonly clusters: OwnedClusters,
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
    const { did, handle = did, suspended } = account.spec;
    this.rates.charge(did);
    request.person = person;
    const need = this.reflector.getAllAndOverride<Need | undefined>(Needs, [
      context.getHandler(),
      context.getClass(),
    ]);
    if (isNarrow(token)) request.narrow = token;
    if (request.narrow && !need) throw refusal(request.narrow, 'may not do this');
    if (admits === 'barred') return true;
    if (!this.allowlist.allows(did)) throw this.allowlist.notAllowedError(did, handle);
    if (suspended) throw new EbbtideError('forbidden', `The operator has suspended account ${handle}.`);
    if (isDeleting(account)) throw new EbbtideError('forbidden', `Account ${handle} is being deleted.`);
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
    if (request.narrow && need && need !== 'nothing')
      await this.requireCluster(did, request.narrow, request.params.name, need);
    return true;
  }

  /** Guards run before pipes, so the name is validated here. Clusters that others share are never in a token's scope. */
  private async requireCluster(
    did: string,
    token: NarrowToken,
    parameter: string | undefined,
    need: Exclude<Need, 'nothing'>,
  ): Promise<void> {
    const address = parsePayload(ClusterAddress, { name: parameter }).name;
    const { name = '', owner = did } = parseClusterAddress(address) ?? {};
    if (owner !== did) throw new EbbtideError('not-found', `You have no cluster ${address}.`);
    requireAccess(token, await this.clusters.get(did, name), need);
  }
}

const personIn = (context: ExecutionContext): Person | undefined =>
  context.switchToHttp().getRequest<SignedInRequest>().person;

/** The DID of the caller, on a route that `AccountGuard` guards. */
export const Account = createParamDecorator((_: unknown, context) => personIn(context)?.account);

/** The caller's DID together with the id of its token. */
export const Caller = createParamDecorator((_: unknown, context) => personIn(context));

/** The caller's token if it is a narrow one, and otherwise undefined. */
export const Narrow = createParamDecorator(
  (_: unknown, context) => context.switchToHttp().getRequest<SignedInRequest>().narrow,
);
