import { XrpcError } from '@ebbtide/market';
import { messageOf, type PassedOver } from '@ebbtide/sdk';
import { describeExclusion, type Exclusion } from '../bidders/exclusions';

const NOT_SERVED = 'it does not serve this account';
const MAX_NAMED = 5;

/** What known bidders answer, and what that means for the account. */
const KNOWN_ANSWERS: [answer: RegExp, reason: string][] = [
  // The `pre-iroh` branch of the Deno implementation answers this to a good signature by a key that a record binds.
  [
    /missing a valid badge\.blue signature/,
    "it takes only keys that are in a DID document, and this account's signing key is bound by a record",
  ],
  [/does not deal with that account|scope filter declined|policy rejected/, NOT_SERVED],
];

/** Says why asking a bidder gave no bid, without the protocol's method and error names where it can. */
export function noBidReason(error: unknown): string {
  const message = messageOf(error).slice(0, 300);
  if (!(error instanceof XrpcError)) return message;
  const known = KNOWN_ANSWERS.find(([answer]) => answer.test(message))?.[1];
  return known ?? message.replace(/^submitRfp at \S+: (Forbidden: )?/, 'it answered the request with: ');
}

/** The message of a NodeClaim for which every bidder was passed over, or was not asked. */
export function noBidMessage(passedOver: readonly PassedOver[], notAsked?: Exclusion): string {
  if (passedOver.length > 0 && passedOver.every(({ reason }) => reason === NOT_SERVED))
    return 'No bidder that was asked serves this account.';
  const reasons = passedOver.slice(0, MAX_NAMED).map(({ bidder, reason }) => `${bidder}: ${reason}`);
  if (notAsked) reasons.push(`${notAsked.bidder}: it is ${describeExclusion(notAsked)}`);
  return `No acceptable bid came. ${reasons.join('; ')}`;
}
