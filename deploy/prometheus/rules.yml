groups:
  - name: stream-iforest
    rules:
      - alert: StreamIforestIncident
        # The counter catches an incident that opened and closed between two scrapes.
        expr: |
          sum by (detector) (stream_iforest_open_incidents) > 0
          or sum by (detector) (increase(stream_iforest_incidents_total{status="open"}[2m])) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.detector }} has an incident. Its dashboard says why."

      - alert: StreamIforestDown
        expr: |
          max by (detector) (max_over_time(stream_iforest_build_info[1d]))
          unless max by (detector) (stream_iforest_build_info)
          or on () absent(stream_iforest_build_info)
        for: 3m
        labels: {severity: page}
        annotations:
          summary: '{{ or $labels.detector "stream-iforest" }} has no instance that answers.'

      - alert: StreamIforestNotReady
        expr: min by (detector) (stream_iforest_ready) == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "An instance of {{ $labels.detector }} is not working. Its /readyz says why."

      - alert: StreamIforestSilent
        expr: sum by (detector) (increase(stream_iforest_events_total[5m])) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.detector }} has had no event for 10 minutes."

      - alert: StreamIforestPartitionSilent
        # Old events are no silence while they are still being caught up on.
        expr: |
          time() - max by (detector, partition) (stream_iforest_last_event_timestamp_seconds) > 3600
          unless max by (detector, partition) (stream_iforest_consumer_lag) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Partition {{ $labels.partition }} of {{ $labels.detector }} has had no event for an hour."

      - alert: StreamIforestLagging
        expr: |
          sum by (detector) (stream_iforest_consumer_lag)
          > 100 + 60 * sum by (detector) (rate(stream_iforest_events_total[5m]))
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.detector }} is over a minute behind, by {{ $value | humanize }} offsets."

      - alert: StreamIforestRejects
        expr: |
          sum by (detector) (rate(stream_iforest_rejects_total[5m]))
          > 0.01 * sum by (detector) (rate(stream_iforest_events_total[5m]))
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.detector }} cannot decode over 1% of its input. The reject topic says why."

      - alert: StreamIforestBlind
        expr: |
          min by (detector) (stream_iforest_canary_caught) < 0.5
          or max by (detector) (stream_iforest_unscorable) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.detector }} misses made-up faults, or has nothing that it can score."

      - alert: StreamIforestGap
        expr: sum by (detector) (increase(stream_iforest_gaps_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Input of {{ $labels.detector }} was deleted before it was scored."
