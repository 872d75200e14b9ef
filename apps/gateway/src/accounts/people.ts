import { Handles, Invalid, XrpcError, type Person } from '@ebbtide/market';
import { DID_HINT, DID_PATTERN, EbbtideError, messageOf } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Door } from './door';

/** Finds who a request means by a handle or a DID. */
@Injectable()
export class People {
  constructor(
    private readonly handles: Handles,
    private readonly door: Door,
  ) {}

  async find(identifier: string): Promise<Person> {
    const person = await this.handles.find(identifier).catch((error: unknown) => {
      const isWrong = error instanceof Invalid || (error instanceof XrpcError && error.final);
      throw new EbbtideError(
        isWrong ? 'invalid' : 'unavailable',
        `account could not be looked up. ${messageOf(error)}.`,
      );
    });
    if (!DID_PATTERN.test(person.did)) throw new EbbtideError('invalid', `account must lead to ${DID_HINT}.`);
    return person;
  }

  /** A DID is taken as it is, so that one whose document is gone can still be named. */
  async didOf(identifier: string): Promise<string> {
    return DID_PATTERN.test(identifier) ? identifier : (await this.find(identifier)).did;
  }

  /** A DID that may not enter is refused before anything is fetched for it. */
  async findAdmitted(identifier: string): Promise<Person> {
    if (DID_PATTERN.test(identifier)) await this.door.require(identifier);
    const person = await this.find(identifier);
    await this.door.require(person.did);
    return person;
  }
}
