/* Two builds have the same addresses and frames of different sizes. */
void plugin_call(void (*function)(const char *), const char *label) {
    volatile char room[ROOM];
    room[0] = 0;
    function(label);
    room[1] = room[0];
}
