import { servePds } from '../atproto/pds';

await servePds('127.0.0.1');
