import leaktrace

kept = []
for _ in range(3):
    leaktrace.epoch()
    with leaktrace.phase("train"):
        kept.append(bytearray(8 << 20))
        with leaktrace.phase('log "é"\n'):
            kept.append(bytearray(9 << 20))
        kept.append(bytearray(8 << 20))
    kept.append(bytearray(10 << 20))
open("/nonexistent/weights")  # noqa: SIM115
