import { Handles, Invalid, XrpcError, type Person } from '@ebbtide/market';
import { DID_HINT, DID_PATTERN, EbbtideError, messageOf } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAllowlist } from './account-allowlist';

/** Resolves the atproto handle or DID that a request names. */
@Injectable()
export class AccountResolver {
  constructor(
    private readonly handles: Handles,
    private readonly allowlist: AccountAllowlist,
  ) {}

  async find(identifier: string): Promise<Person> {
    const person = await this.handles.find(identifier).catch((error: unknown) => {
      const isWrong = error instanceof Invalid || (error instanceof XrpcError && error.final);
      throw new EbbtideError(
        isWrong ? 'invalid' : 'unavailable',
        `The account ${identifier} could not be looked up. ${messageOf(error)}.`,
      );
    });
    if (!DID_PATTERN.test(person.did))
      throw new EbbtideError('invalid', `The account ${identifier} must resolve to ${DID_HINT}.`);
    return person;
  }

  /** A DID is not looked up, so that an account whose DID document is gone can still be named. */
  async didOf(identifier: string): Promise<string> {
    return DID_PATTERN.test(identifier) ? identifier : (await this.find(identifier)).did;
  }

  /** Also checks the allowlist. A DID that is not allowed is refused before anything is fetched for it. */
  async findAllowed(identifier: string): Promise<Person> {
    if (DID_PATTERN.test(identifier)) await this.allowlist.requireAllowed(identifier);
    const person = await this.find(identifier);
    await this.allowlist.requireAllowed(person.did, identifier);
    return person;
  }
}
