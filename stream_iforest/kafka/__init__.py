"""The service: Kafka in, Kafka out. Start reading at `shift.py`.

    service, group      stay in the consumer group, and keep a shift going on what it assigns
    shift               feed -> detector -> outbox -> delivery, for each `partition`
    restore, replay     take a partition over, from `offsets` and the snapshots in `store`
    watch, monitor      tell the outside how it goes

`checkup`, `recall`, `sample` and `follow` only read, for `check`, `explain`, `init` and
`dashboard`. Beneath them all, `connection`, `security`, `topics`, `permissions`, `log`, `batches`,
`crc` and `writer` speak to the brokers, and `registry` to the Schema Registry.
"""
