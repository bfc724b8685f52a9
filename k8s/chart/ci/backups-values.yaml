# A CloudNativePG cluster that is backed up each night. It needs the Barman Cloud plugin.
database:
  cloudNativePG:
    enabled: true
    backups:
      objectStore:
        destinationPath: s3://your-bucket/backstory
        s3Credentials:
          accessKeyId: {name: backstory-backups, key: access-key-id}
          secretAccessKey: {name: backstory-backups, key: secret-access-key}
