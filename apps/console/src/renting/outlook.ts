import type { AssociationReport, BidderReport } from '@ebbtide/sdk/browser';
import { counted } from '../format';

/** Whether a pod of the account would get a node. */
export interface Outlook {
  /** `unknown` if the bidders do not say whom they serve, and the account has nothing left to do. */
  state: 'served' | 'unknown' | 'unserved';
  text: string;
  /** The part of the association that is missing, if that may be why no bidder serves. */
  missing?: 'needs-alias' | 'needs-endorsement';
}

export function outlookOf(bidders: BidderReport[], { state }: AssociationReport): Outlook {
  const asked = bidders.filter((bidder) => bidder.state === 'trusted');
  const count = (serves: BidderReport['serves']): number =>
    asked.filter((bidder) => bidder.serves === serves).length;
  const [willing, ifAssociated, silent] = [count('yes'), count('if-associated'), count(undefined)];
  const missing = state === 'needs-alias' || state === 'needs-endorsement' ? state : undefined;
  const unserved = (text: string): Outlook => ({ state: 'unserved', text, missing });
  if (willing > 0) return { state: 'served', text: `${counted(willing, 'bidder')} will serve you.` };
  if (missing && ifAssociated > 0)
    return unserved(
      `No bidder serves you yet, so your pods would wait. ${counted(ifAssociated, 'bidder')} will, once your account is associated with the operator.`,
    );
  if (missing && silent > 0)
    return unserved(
      "No bidder is known to serve you. Bidders ignore accounts that they don't know, so your pods will probably wait until your account is associated with the operator.",
    );
  if (silent > 0)
    return {
      state: 'unknown',
      text: `${counted(silent, 'bidder')} can be asked for your nodes. Whether one serves you will show at your first pod.`,
    };
  if (bidders.some((bidder) => bidder.state === 'excluded'))
    return { state: 'unknown', text: 'Some of your clusters avoid your bidders for now, after a failure.' };
  const text =
    'No bidder will serve you, so your pods would wait. Ask the operator to add one, or trust your own with `ebb bidders trust`.';
  // The association also makes the operator's vouches count, which helps only an account that has no trusted bidder.
  return asked.length === 0 ? unserved(text) : { state: 'unserved', text };
}
