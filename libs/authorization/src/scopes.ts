import { NSID } from '@ebbtide/market';

export const INFRA_COLLECTION = 'dev.ebbtide.infra';

const repo = (collections: string[]): string =>
  `repo?${collections.map((nsid) => `collection=${nsid}`).join('&')}`;

/** Allows writing vouches and the records that renting needs, and making the three market calls to any bidder. */
export const TENANT_SCOPE = [
  'atproto',
  repo([
    NSID.keyBinding,
    NSID.vm,
    NSID.rfp,
    NSID.accept,
    NSID.rbac,
    NSID.vmDelete,
    NSID.event,
    INFRA_COLLECTION,
    NSID.vouch,
  ]),
  `rpc?${[NSID.submitRfp, NSID.submitAccept, NSID.submitEvent].map((nsid) => `lxm=${nsid}`).join('&')}&aud=*`,
].join(' ');

/** The operator also writes the records that tell its bidders to serve its tenants. */
export const OPERATOR_SCOPE = `${TENANT_SCOPE} ${repo([NSID.endorsement, NSID.association])}`;
