import { COMMANDS, type Command, type ReplyOf, type RequestOf } from '@ebbtide/sdk';
import { MessagePattern, Payload } from '@nestjs/microservices';
import { validated } from './payload-pipe';

/** Makes a method the handler of a command. The SDK's table gives its types and validates its request. */
export function Handles<C extends Command>(subject: C) {
  return <Handler extends (request: RequestOf<C>) => ReplyOf<C> | Promise<ReplyOf<C>>>(
    target: object,
    key: string,
    descriptor: TypedPropertyDescriptor<Handler>,
  ): void => {
    Payload(validated<object>(COMMANDS[subject].request))(target, key, 0);
    MessagePattern(subject)(target, key, descriptor);
  };
}
