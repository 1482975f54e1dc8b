/** rclone's settings. Its remotes are `vault:`, the store of the backups, and FACE's own store under three logins. */

/** rclone lists storage classes only for some providers. It treats this one like `Other`, with path-style URLs. */
const PROVIDER_WITH_CLASSES = "Magalu";

/** A bucket in one of these regions is made with no location. AWS refuses the first as one, and the second is R2's. */
const UNNAMED_REGIONS = ["us-east-1", "auto"];

/** A regional endpoint of AWS refuses a request that is signed for another region. */
const AWS_REGION_IN_HOST = /[.-]([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com\b/;

const DEFAULTS = {
  RCLONE_CONFIG: "/dev/null",
  RCLONE_TRANSFERS: "8",
  RCLONE_BUFFER_SIZE: "0",
  RCLONE_MULTI_THREAD_STREAMS: "0",
  RCLONE_S3_UPLOAD_CONCURRENCY: "2",
  RCLONE_S3_NO_CHECK_BUCKET: "true",
  // Google Cloud Storage alters Accept-Encoding before it checks the signature, and refuses `x-id`.
  RCLONE_S3_SIGN_ACCEPT_ENCODING: "false",
  RCLONE_S3_USE_X_ID: "false",
  RCLONE_RETRIES: "2",
  RCLONE_LOW_LEVEL_RETRIES: "4",
  RCLONE_CONTIMEOUT: "10s",
  RCLONE_TIMEOUT: "2m",
  RCLONE_INPLACE: "true",
  RCLONE_LOCAL_NO_PREALLOCATE: "true",
  // Several copies run at once, and each takes about a tenth less CPU time if it keeps to one core.
  GOMAXPROCS: "1",
  GOGC: "400",
  GOMEMLIMIT: "64MiB",
  // A pod whose own identity is missing must fail, and not borrow its node's.
  AWS_EC2_METADATA_DISABLED: "true",
};

/** Gives rclone's environment. The pod's own variables, `env`, win over all that is set here. */
export function rcloneEnvOf(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const { OBJECTSTORE_ENDPOINT: address = "", BACKUP_REGION: region = "us-east-1" } = env;
  const remote = (name: string, login: string, options: object): [string, string | undefined][] =>
    Object.entries({
      TYPE: "s3",
      LIST_VERSION: "2",
      ACCESS_KEY_ID: env[`${login}_ACCESS_KEY`],
      SECRET_ACCESS_KEY: env[`${login}_SECRET_KEY`],
      ...options,
    }).map(([option, value]) => [`RCLONE_CONFIG_${name}_${option}`, value]);
  const store = {
    PROVIDER: "Other",
    ENDPOINT: address.includes("://") ? address : `http://${address}`,
    REGION: AWS_REGION_IN_HOST.exec(address)?.[1] ?? "us-east-1",
    // A copy would otherwise ask for the class that the object has in the vault, which this store may not have.
    STORAGE_CLASS: "STANDARD",
  };
  const vault = {
    PROVIDER: PROVIDER_WITH_CLASSES,
    ENDPOINT: env.BACKUP_URL,
    REGION: region,
    LOCATION_CONSTRAINT: UNNAMED_REGIONS.includes(region) ? undefined : region,
    ENV_AUTH: env.BACKUP_WORKLOAD_IDENTITY,
  };
  const remotes = [
    ...remote("VAULT", "BACKUP", vault),
    ...remote("STORE", "OBJECTSTORE", store),
    ...remote("VACUUM", env.OBJECTSTORE_VACUUM_ACCESS_KEY ? "OBJECTSTORE_VACUUM" : "OBJECTSTORE", store),
    ...remote("REPLICA", "MINIO", store),
  ];
  return { ...DEFAULTS, AWS_REGION: region, ...Object.fromEntries(remotes), ...env };
}
