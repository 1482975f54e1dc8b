/** gRPC services from the text of their `.proto`, so that a bundle needs no file and the project no generator. */
import * as grpc from "@grpc/grpc-js";
import protobuf from "protobufjs";

/** Fields are in camel case, enums are their names, 64-bit numbers are numbers, and what is unset has its default. */
const PLAIN = { enums: String, longs: Number, defaults: true };

export type Methods<Name extends string> = Record<Name, grpc.MethodDefinition<object, object>>;

/** `name` is the service's full name, such as `identity.v1.AuthService`. */
export function defineService<Name extends string>(proto: string, name: string): Methods<Name> {
  const { root } = protobuf.parse(proto);
  const methods = root.lookupService(name).methodsArray.map((method) => {
    const request = root.lookupType(method.requestType);
    const response = root.lookupType(method.responseType);
    const definition = {
      path: `/${name}/${method.name}`,
      requestStream: method.requestStream === true,
      responseStream: method.responseStream === true,
      requestSerialize: encoderOf(request),
      requestDeserialize: decoderOf(request),
      responseSerialize: encoderOf(response),
      responseDeserialize: decoderOf(response),
    };
    return [method.name, definition];
  });
  return Object.fromEntries(methods) as Methods<Name>;
}

function encoderOf(type: protobuf.Type): (message: object) => Buffer {
  return (message) => Buffer.from(type.encode(type.fromObject(message)).finish());
}

function decoderOf(type: protobuf.Type): (bytes: Buffer) => object {
  return (bytes) => type.toObject(type.decode(bytes), PLAIN);
}

/** A failure whose code and message are fit for the caller. */
export class StatusError extends Error {
  readonly code: grpc.status;
  constructor(code: grpc.status, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Serves without TLS, on every address unless `host` names one. It gives the port, which matters if `port` is 0. */
export function listen(server: grpc.Server, port: number, host = "[::]"): Promise<number> {
  return new Promise((resolve, reject) => {
    server.bindAsync(`${host}:${port}`, grpc.ServerCredentials.createInsecure(), (error, bound) =>
      error ? reject(error) : resolve(bound),
    );
  });
}
