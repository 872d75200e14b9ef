import { createParamDecorator, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { Accounts } from './accounts';

type SignedInRequest = FastifyRequest & { account?: string };

@Injectable()
export class AccountGuard implements CanActivate {
  constructor(private readonly accounts: Accounts) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    request.account = await this.accounts.authenticate(request.headers.authorization);
    return true;
  }
}

/** The DID of the caller, on a route that `AccountGuard` guards. */
export const Account = createParamDecorator(
  (_: unknown, context: ExecutionContext) => context.switchToHttp().getRequest<SignedInRequest>().account,
);
