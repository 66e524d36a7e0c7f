select * from {problems};
