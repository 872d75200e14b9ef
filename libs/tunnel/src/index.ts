export * from './agent-end';
export * from './gateway-end';
export * from './splice';
export { AGENT_SERVICES, LANES, type AgentService, type Channel, type Lane } from './protocol';
export { closingOf, type Closing } from './closing';
export type * from './container-logs';
export { isRefusedByNode } from './refusal';
