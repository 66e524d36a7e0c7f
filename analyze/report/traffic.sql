select source, destination, gets + puts + forks, bytes, strided > 0 from links;
