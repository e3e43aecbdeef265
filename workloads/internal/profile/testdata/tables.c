/* Overfills the tables of tally.c, which comes before this text, and prints the record. */
int main(void) {
	ranks = 100000;
	for (int to = 1; to < ranks; to++) count_message(to, 100, 0);
	for (int i = 0; i < 1000003; i++) {
		in_mpi += 7;
		count_sync();
	}
	print_record(stdout, "host", in_mpi);
	return 0;
}
