const PREFIX = 'com.publicdomainrelay.temp';

/** The names of the market's collections and procedures. */
export const NSID = {
  offering: `${PREFIX}.market.offering`,
  heartbeat: `${PREFIX}.market.heartbeat`,
  vm: `${PREFIX}.compute.vm`,
  rfp: `${PREFIX}.market.rfp`,
  bid: `${PREFIX}.market.bid`,
  freeTerms: `${PREFIX}.market.bids.free`,
  config: `${PREFIX}.compute.config.wif.simple`,
  accept: `${PREFIX}.market.accept`,
  receipt: `${PREFIX}.market.receipt`,
  event: `${PREFIX}.market.event`,
  vmDelete: `${PREFIX}.compute.events.vm.delete`,
  vmTerminated: `${PREFIX}.compute.events.vm.terminated`,
  keyBinding: `${PREFIX}.badgeBlueKeys`,
  rbac: 'com.fedproxy.rbac',
  submitRfp: `${PREFIX}.market.submitRfp`,
  submitBid: `${PREFIX}.market.submitBid`,
  submitAccept: `${PREFIX}.market.submitAccept`,
  submitEvent: `${PREFIX}.market.submitEvent`,
} as const;
