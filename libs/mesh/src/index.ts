export * from './frames';
export * from './layout';
export * from './pod-network';
export * from './relay';
export * from './roster';
export * from './stun';
